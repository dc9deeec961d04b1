"""`report.html`: one offline page that can go straight to a colleague."""
