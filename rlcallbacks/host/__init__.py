"""What both hosts share: the fit and test loop, and its view of agents and environments."""
