"""What tests share: helpers, stand-ins for hardware, and independent oracles."""
