"""Commands, terminal output, plots and the HTML report."""
