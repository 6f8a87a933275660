"""What users write: decorators, their options, and the base classes to extend."""
