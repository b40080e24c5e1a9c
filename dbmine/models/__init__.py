"""What all trainers share: features, encoding, the stored format, scoring and metrics."""
