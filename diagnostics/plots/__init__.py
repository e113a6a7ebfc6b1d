"""The figures of the reports. None belongs to a window, so drawing one leaves pyplot as it was."""
