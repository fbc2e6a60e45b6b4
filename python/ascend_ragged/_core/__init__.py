"""What every family of operators is built on."""
