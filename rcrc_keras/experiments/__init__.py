"""One function for each table or figure."""
