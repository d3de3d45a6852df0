"""scikit-learn transformers and the statistics behind them. Nothing here imports Flower."""
