"""What the stacks, the Lambdas and the Glue jobs share."""
