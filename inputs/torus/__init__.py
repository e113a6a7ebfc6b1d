"""Inputs of TORUS. Tables run to tens of millions of rows, so they are streamed through polars."""
