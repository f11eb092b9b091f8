"""The methods that Cristani et al. (section 5.2.1) compare, for `evaluate --method`."""
