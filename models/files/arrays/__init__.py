"""MDPs from arrays: in Python, or in an .npz or .mat file. Every form goes through `layouts.from_arrays`."""
