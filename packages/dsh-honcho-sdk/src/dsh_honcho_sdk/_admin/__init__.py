"""What only an operator may do: no model tool reaches this."""
