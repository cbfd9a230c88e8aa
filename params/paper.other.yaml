# Our choices for CarRacing were not tried elsewhere, so any other environment gets the plain reading.
sigma: 0.1
