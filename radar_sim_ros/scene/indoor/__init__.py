"""Generated rooms and warehouses. The origin is the middle of the floor."""
