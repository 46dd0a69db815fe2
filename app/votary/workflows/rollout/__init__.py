"""Trying a challenger on live requests, as a shadow or a canary, and deciding its fate."""
