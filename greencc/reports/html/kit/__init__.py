"""What every HTML page is made from. Nothing here knows a page's data."""
