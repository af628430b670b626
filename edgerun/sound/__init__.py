"""Sound as samples: reading, resampling and windows. It knows no model and no source."""
