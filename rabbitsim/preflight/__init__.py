"""Tries a topology on a scratch broker, before any run or picture: refusals, repairs, routes and their reasons."""
