"""Summary statistics: their files, their LD, and the regression that stands for the study behind them."""
