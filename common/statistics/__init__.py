"""Pure array functions that know nothing of Flower, files or frames."""
