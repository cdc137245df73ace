"""``predict``, its ``Saliency`` result, and what a result computes: crops, regions and views."""
