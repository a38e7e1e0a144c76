"""What generated roads and interiors are made with."""
