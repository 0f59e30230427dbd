"""Reading tables into tasks, and writing files without losing anything of the user's."""
