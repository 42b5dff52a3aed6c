"""Find and decode source files, and read what a project says about itself."""
