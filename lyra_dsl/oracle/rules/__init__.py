"""Rules that integrate noise out in closed form, or decline."""
