"""CDK constructs and the stacks that wire them."""
