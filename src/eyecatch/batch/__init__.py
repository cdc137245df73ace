"""Work on many images: streams of predictions, and resumable runs over directories."""
