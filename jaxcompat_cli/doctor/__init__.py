"""Behind `jaxcompat doctor`. JAX is imported only in a child process, which it may crash.

packages     which installed packages use JAX, and which releases they require
breaks       what their code uses that some release lacks
environment  whether JAX and what it stands on belong together, and what to install
trial        runs JAX, and asks `legacy` what it restores
diagnosis    puts these together
"""
