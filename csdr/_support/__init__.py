"""What every layer may use: types, resources, random numbers, errors and display."""
