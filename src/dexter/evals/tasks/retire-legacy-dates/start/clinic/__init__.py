"""The front desk of a veterinary clinic."""
