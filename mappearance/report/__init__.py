"""Terminal tables, HTML, LaTeX, plots and the viewer."""
