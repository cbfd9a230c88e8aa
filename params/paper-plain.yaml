# The plain reading of the RCRC paper: the defaults, and none of our choices. Naming a recipe would bring those in.
sigma: 0.1
