"""Speech and text from files and hubs, split so that nothing held out is trained on."""
