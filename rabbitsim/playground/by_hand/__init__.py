"""The playground's manual mode. The user acts for every client, and time passes only when the user waits."""
