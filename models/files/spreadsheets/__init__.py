"""MDPs from a CSV file. `csv_file.read_csv` finds the header, sets the comments aside, and reads the cells."""
