"""A broker with a scenario's topology, on which the user is every client's code and the clock stands still."""
