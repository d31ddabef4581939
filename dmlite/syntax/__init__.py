"""From DML text to typed nodes that know their place. Nothing of Lark's leaves this package."""
