"""From the equations to parts that can be wired."""
