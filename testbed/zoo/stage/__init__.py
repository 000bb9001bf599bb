"""What the incidents are made of."""
