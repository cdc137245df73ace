"""Array operations that models share: resizing, filters, transforms and color spaces."""
