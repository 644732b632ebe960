"""The geometric controller, for any multirotor."""
