<?php
// Google's PHP client, with every check that it offers.

require 'ReCaptcha/autoload.php';

[, $url, , $secret] = $argv;
$method = new ReCaptcha\RequestMethod\Post("$url/recaptcha/api/siteverify");
$client = (new ReCaptcha\ReCaptcha($secret, $method))
    ->setExpectedHostname('shop.example')
    ->setExpectedAction('signup')
    ->setScoreThreshold(0.5)
    ->setChallengeTimeout(120);

while ($line = fgets(STDIN)) {
    echo $client->verify(trim($line), '192.0.2.1')->isSuccess() ? "pass\n" : "fail\n";
}
