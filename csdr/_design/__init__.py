"""What the pass over X needs to know of each row. It is made from y and W alone."""
