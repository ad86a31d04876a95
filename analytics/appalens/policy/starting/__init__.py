"""`policy init`: a first policy, or the rules that one lacks, from what is known of each tool."""
