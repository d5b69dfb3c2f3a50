"""Logins: where they are kept, and getting and renewing them by OAuth."""
