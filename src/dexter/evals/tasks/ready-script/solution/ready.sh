#!/bin/sh
echo "service ready"
