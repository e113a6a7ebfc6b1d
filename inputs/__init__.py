"""Files and arrays in, one checked and labelled `Data` out; simulators."""
