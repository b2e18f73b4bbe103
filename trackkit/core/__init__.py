"""What every layer builds on: tables and their columns, parts, compilation, errors and files."""
