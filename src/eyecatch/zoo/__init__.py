"""The saliency models. ``registry`` lists them and ``model`` states their contract."""
