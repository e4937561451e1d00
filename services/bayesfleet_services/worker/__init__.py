"""The worker: it counts a site's rows, keeps the counts on disk and reports them."""
