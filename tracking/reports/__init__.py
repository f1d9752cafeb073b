"""Pages and charts, as self-contained HTML and SVG."""
