"""Models that were fitted elsewhere, as members. Nothing here refits them."""
