"""The plugin's part in a pytest session. Only this stage imports pytest."""
