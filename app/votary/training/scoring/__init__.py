"""The leaderboard, its verdict, and the reasons to doubt them."""
