"""Sound as samples: resampling, windows and occurrences. It knows no model and no source."""
