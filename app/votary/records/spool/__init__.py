"""The files in which records wait for the database, so that they outlive the process."""
