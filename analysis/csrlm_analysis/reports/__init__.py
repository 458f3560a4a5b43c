"""Tables, summaries, status text and the HTML page."""
